// `write_file` fills a draft beside the file, and renames it when it is whole.
#pragma once

namespace flopcast {

// For a program that is being stopped in the middle of a write. Safe in a signal handler.
void remove_draft() noexcept;

}  // namespace flopcast
