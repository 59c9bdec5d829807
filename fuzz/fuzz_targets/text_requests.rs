#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| memtwin_fuzz::requests(b"set k 1 9 2\r\n10\r\n", input));
