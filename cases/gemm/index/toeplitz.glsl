// One stored value for each diagonal.
uint index(uint row, uint column, uint rows, uint columns) { return rows - 1 - row + column; }
