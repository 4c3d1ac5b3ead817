//! Link flags of the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Without -Bsymbolic, the table of a newly loaded version can bind to an older version's functions.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic,-soname,libsidelog.so");
    }
}
