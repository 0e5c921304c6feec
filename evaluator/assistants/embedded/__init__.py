"""llama.cpp in this process: no key, no server to set up, and no data leaves the machine."""
