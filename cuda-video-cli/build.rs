//! Lets the program find FFmpeg's libraries in `lib` beside it, where its archive has them.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "ffmpeg")
        && std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|it| it == "linux")
    {
        // The older kind of search path also serves the libraries' needs of each other.
        println!("cargo::rustc-link-arg-bins=-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib");
        println!("cargo::rustc-link-arg-tests=-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib");
    }
}
