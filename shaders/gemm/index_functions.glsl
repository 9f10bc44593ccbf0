// Each of the author's files defines `index`, so each gets another name for it.
#ifdef INDEX_FILES
#define index authored_index_1
#include "index_file_1"
#undef index

#if INDEX_FILES > 1
#define index authored_index_2
#include "index_file_2"
#undef index
#endif

#if INDEX_FILES > 2
#define index authored_index_3
#include "index_file_3"
#undef index
#endif
#endif
