//! One side of the sharing protocol. ci/released builds it with the released library and with today's.
//!
//! Usage: `sharing publish SOCKET` or `sharing subscribe SOCKET`.

use std::time::Duration;

use cuda_video::share::{Publisher, Subscriber};
use cuda_video::{Context, Format, Matrix, Result, Stream, Tags, VideoInfo};

const PIXELS: [u8; 6] = [1, 2, 3, 4, 5, 6];

fn main() -> Result<()> {
    let [_, side, socket] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("see the usage") };
    let (gpu, tags) = (Context::emulated()?, Tags { matrix: Some(Matrix::Bt2020), ..Tags::default() });
    let info = VideoInfo::new(Format::Nv12, 2, 2)?.with_tags(tags)?;
    if side == "subscribe" {
        let frame = Subscriber::connect(&gpu, socket)?.receive()?;
        assert_eq!((frame.info(), &*frame.map_read()?), (info, &PIXELS[..]));
        return Ok(());
    }
    let (mut publisher, stream) = (Publisher::bind(&gpu, socket)?, Stream::new(&gpu)?);
    let pool = publisher.pool(info)?;
    loop {
        let mut frame = pool.acquire()?;
        frame.upload(&stream, &PIXELS)?;
        frame.synchronize()?;
        publisher.publish(frame)?;
        std::thread::sleep(Duration::from_millis(10));
    }
}
