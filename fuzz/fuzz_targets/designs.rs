#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| memtwin_fuzz::designs(input));
