#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(model) = medusa::format::pomdp::read(&String::from_utf8_lossy(bytes)) {
        medusa_fuzz::check(&model);
    }
});
