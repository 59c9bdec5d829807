#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| memtwin_fuzz::requests(b"ms k 2 T9\r\n10\r\nm", input));
