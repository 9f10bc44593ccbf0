// A thread that saves what it can while the program hangs, crashes or exits.
#pragma once

void start_watcher();
void set_busy(bool is_busy);
