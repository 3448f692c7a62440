fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Relocating a position-independent binary at start takes a fifth of the time of a whole commit.
    let is = |name, value| std::env::var(name).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder is all that libgcc_s would be loaded for.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}
