// Ctrl-C and SIGTERM as requests to stop at the next good moment.
#pragma once

namespace hastu {

// From now on the signals only raise a flag. One that comes a second or more after the first ends
// the process at once; sooner ones are taken for echoes, since `timeout` sends each signal twice.
void catch_stop_signals();

bool stop_requested();

// Ends the process as the caught signal would have, so that a shell's loop or script stops too.
[[noreturn]] void exit_by_caught_signal();

}  // namespace hastu
