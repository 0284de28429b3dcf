//! 1080i NV12, made progressive at its frame rate.

use anyhow::Result;
use cuda_video::{Deinterlacer, Field, FieldOrder, FieldRate, Format, ReadOnlyFrame, Tags};

use super::{Bench, Figures};

pub(super) fn measure(bench: &Bench) -> Result<Figures> {
    let tags = Tags { field_order: Some(FieldOrder::TopFirst), ..Tags::default() };
    let (plain, count) = (bench.info((Format::Nv12, 1920, 1080))?, bench.frames);
    let frames: Vec<_> = bench
        .noise(plain.with_tags(tags)?, 3 * count)?
        .into_iter()
        .map(ReadOnlyFrame::from)
        .collect();
    let (mut results, mut deinterlacer) =
        (bench.noise(plain, count)?, Deinterlacer::new(&bench.gpu, FieldRate::Frame));

    // With a step of three, each field is of another camera. With one, they follow each other in a clip.
    let mut time_batch = |step: usize| {
        let fields = frames.windows(3).step_by(step).map(|three| Field {
            previous: Some(three[0].view()),
            current: three[1].view(),
            next: Some(three[2].view()),
            is_second: false,
        });
        bench.median(|| {
            deinterlacer.deinterlace_batch(&bench.stream, fields.clone().zip(&mut results))
        })
    };
    let [cameras, clip] = [time_batch(3)?, time_batch(1)?].map(|all| all / count as f64);
    let stream = bench.median(|| {
        frames[..count].iter().try_for_each(|frame| {
            deinterlacer.send(&bench.stream, frame.clone()).map(|()| drop(deinterlacer.receive()))
        })
    })?;
    Ok(vec![
        ("cameras_us", cameras * 1e6),
        // Five fields are read, and two written.
        ("cameras_percent", bench.percent(7 * plain.packed_size() / 2, cameras)),
        ("clip_us", clip * 1e6),
        ("clip_percent", bench.percent(2 * plain.packed_size(), clip)),
        ("stream_us", stream * 1e6 / count as f64),
    ])
}
