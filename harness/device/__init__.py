"""From a job to output bytes: the compiler, the Dispatch, and the session with a driver."""
