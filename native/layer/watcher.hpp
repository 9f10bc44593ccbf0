// A thread that saves what it can while the program hangs, crashes or exits.
#pragma once

enum class Urgency {
    FINISHED,  // saves what has finished
    WATCHING,  // also says what is in flight, and saves the inputs of a dispatch that takes long
    AT_ONCE,   // the process or the device is about to end
};

// Looks at how far each device has come, and writes to the spool. It is defined in flight.cpp.
void collect(Urgency urgency);

void start_watcher();
void set_busy(bool is_busy);
// Whether the process has crashed. What is left is then saved without waiting for the parent.
bool is_crashing();
