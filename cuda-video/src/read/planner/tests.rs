use super::*;

/// Each frame's packet and key, in display order.
fn frames_of(frames: &[(u32, u32)]) -> Vec<IndexedFrame> {
    frames
        .iter()
        .map(|&(packet, key)| IndexedFrame { picture: PictureId { packet, part: 0 }, key })
        .collect()
}

/// Closed groups that are stored as I P B B B P B B B and so on.
fn groups(count: u32, length: u32) -> Vec<IndexedFrame> {
    let packet = |frame: u32| match frame {
        0 => 0,
        _ if frame.is_multiple_of(4) => frame - 3,
        _ => frame + u32::from(frame.next_multiple_of(4) < length),
    };
    let all = (0..count * length)
        .map(|it| (it / length * length + packet(it % length), it / length * length));
    frames_of(&all.collect::<Vec<_>>())
}

fn spans(frames: &[IndexedFrame], wanted: &[usize]) -> Vec<(u32, u32)> {
    plan(frames, &[], wanted).iter().map(|run| (run.packets.start, run.packets.end)).collect()
}

#[test]
fn a_run_goes_from_the_key_frame_to_the_last_wanted_packet() {
    let frames = groups(3, 61);
    assert_eq!(spans(&frames, &[61]), [(61, 62)]);
    // Frame 4 is stored second, and frames 1 to 3 after it.
    assert_eq!(spans(&frames, &[65]), [(61, 63)]);
    assert_eq!(spans(&frames, &[65, 64]), [(61, 66)]);
    assert_eq!(spans(&frames, &[130, 2, 130]), [(0, 4), (122, 128)]);
    assert_eq!(spans(&frames, &[]), []);
}

#[test]
fn a_leading_picture_takes_its_run_into_the_next_group() {
    let mut frames: Vec<_> = (0..30).map(|packet| (packet, 0)).collect();
    frames.extend([(31, 0), (32, 0), (30, 30), (33, 30)]);
    let runs = plan(&frames_of(&frames), &[], &[30, 32]);
    let wanted = |packet, index| vec![(PictureId { packet, part: 0 }, index)];
    assert_eq!(
        runs,
        [
            Run { packets: 0..32, wanted: wanted(31, 30) },
            Run { packets: 30..31, wanted: wanted(30, 32) }
        ]
    );
}

#[test]
fn short_groups_that_touch_share_a_run() {
    let frames = groups(50, 2);
    assert_eq!(spans(&frames, &(0..60).collect::<Vec<_>>()), [(0, 24), (24, 48), (48, 60)]);
    assert_eq!(spans(&frames, &[0, 5, 6, 9]), [(0, 1), (4, 7), (8, 10)]);
}

#[test]
fn a_run_ends_with_its_last_frames_second_field() {
    let marks = [Marks::KEY, Marks::CONTINUES, Marks::empty(), Marks::CONTINUES];
    assert_eq!(plan(&frames_of(&[(0, 0), (2, 0)]), &marks, &[0])[0].packets, 0..2);
}

#[test]
fn every_wanted_frame_is_in_one_run_that_reaches_its_key_and_goes_no_further() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let frames = groups(random.u32(1..9), random.u32(1..70));
        let wanted: Vec<_> =
            (0..random.usize(1..40)).map(|_| random.usize(..frames.len())).collect();
        let runs = plan(&frames, &[], &wanted);
        for &index in &wanted {
            let IndexedFrame { picture, key } = frames[index];
            let givers: Vec<_> =
                runs.iter().filter(|run| run.frame_of(picture) == Some(index)).collect();
            assert_eq!(givers.len(), 1);
            assert!(givers[0].packets.start <= key && givers[0].packets.contains(&picture.packet));
        }
        for run in &runs {
            assert!(
                run.wanted.iter().all(|it| wanted.contains(&it.1))
                    && run.wants_packet(run.packets.end - 1)
            );
            let is_needed = |packet| {
                run.wanted.iter().any(|it| (frames[it.1].key..=it.0.packet).contains(&packet))
            };
            assert!(run.packets.clone().all(is_needed));
        }
    }
}

#[test]
fn a_window_takes_whole_groups_whichever_way_they_are_read() {
    let frames = groups(4, 30);
    let (forward, backward): (Vec<_>, Vec<_>) = ((0..120).collect(), (0..120).rev().collect());
    assert_eq!(window(&frames, &forward, 100), Window { len: 30, frames: 30 });
    assert_eq!(window(&frames, &backward, 100), Window { len: 30, frames: 30 });
    assert_eq!(window(&frames, &backward, 8), Window { len: 8, frames: 8 });
    // Going forward needs no room, so such a stretch is never cut.
    assert_eq!(window(&frames, &forward, 8), Window::default());
    assert_eq!(window(&frames, &[3, 3, 3, 40, 40], 2), Window { len: 5, frames: 2 });
}
