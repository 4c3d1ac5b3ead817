//! Link flags of the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let flags = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Without -Bsymbolic, the table of a newly loaded version can bind to an older version's functions.
        Ok("linux") => "-Wl,-Bsymbolic,-soname,libsidelog.so",
        // Otherwise a program would look for the library at the path where it was built.
        Ok("macos") => "-Wl,-install_name,@rpath/libsidelog.dylib",
        _ => return,
    };
    println!("cargo::rustc-cdylib-link-arg={flags}");
}
