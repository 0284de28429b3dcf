//! Batches the newest frame of each live source for a model. One that fails is opened again, and the others go on.
//!
//! `cargo run --example cameras --features ffmpeg -- SECONDS URL...`

use std::time::{Duration, Instant};

use cuda_video::decode::{Cameras, LiveSource, Reader, Which};
use cuda_video::{Context, ConvertOptions, DataType, Fit, Stream, Tensor, TensorInfo};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [seconds, urls @ ..] = &arguments[..] else { Err("usage: cameras SECONDS URL...")? };
    let end = Instant::now() + Duration::from_secs(seconds.parse()?);

    let gpu = Context::primary(0)?;
    let (stream, cameras) = (Stream::new(&gpu)?, Cameras::new(&Reader::new(&gpu)?));
    for url in urls {
        cameras.add(LiveSource::url(url)?)?;
    }
    let info = TensorInfo { data_type: DataType::F16, ..TensorInfo::new(urls.len(), 640, 640) };
    let mut batch = Tensor::new(&gpu, info)?;
    let letterbox =
        ConvertOptions { fit: Fit::Contain, padding: [114, 114, 114, 255], ..Default::default() };

    let mut pictures = 0;
    while Instant::now() < end {
        cameras.wait(Duration::from_millis(100));
        let taken = cameras.newest_into(Which::New, &stream, &mut batch, &letterbox)?;
        // A model would read the first `taken.len()` pictures of `batch` here, on `stream`. Each
        // comes with its source, its age, and the mapping that takes boxes back to the frame.
        pictures += taken.len();
    }
    println!("{pictures} pictures went to the model: {cameras:#?}");
    Ok(())
}
