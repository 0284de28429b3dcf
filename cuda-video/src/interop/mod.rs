//! Sharing memory and ordering with other APIs.

pub mod external;
#[cfg(feature = "gl")]
pub mod gl;
mod image;

pub use image::Image;
