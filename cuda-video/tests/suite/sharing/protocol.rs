//! The messages of docs/sharing.md, with one side played by hand.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use cuda_video::share::Subscriber;
use cuda_video::{
    ErrorKind, ExportableAllocator, Format, Frame, Matrix, Range, Ratio, Result, Siting, Tags,
};
use rustix::net::{
    self, AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    SocketAddrUnix, SocketFlags, SocketType,
};

use super::{Address, gray, publish, receive, wait_until};
use crate::support::{Rig, assert_all, info, tagged, with_emulated_rig, with_rig};

struct ByHand(OwnedFd);

impl ByHand {
    fn new() -> Self {
        Self(
            net::socket_with(
                AddressFamily::UNIX,
                SocketType::SEQPACKET,
                SocketFlags::CLOEXEC,
                None,
            )
            .unwrap(),
        )
    }

    fn subscriber(path: &Path) -> Self {
        let this = Self::new();
        net::connect(&this.0, &SocketAddrUnix::new(path).unwrap()).unwrap();
        this
    }

    /// A publisher that has sent `greeting`, and its subscriber.
    fn publisher(rig: &Rig, greeting: &[u8]) -> (Self, Result<Subscriber>) {
        let (address, listener, gpu) = (Address::new(), Self::new(), &rig.gpu);
        net::bind(&listener.0, &SocketAddrUnix::new(&address.path).unwrap()).unwrap();
        net::listen(&listener.0, 1).unwrap();
        std::thread::scope(|scope| {
            let subscriber = scope.spawn(|| Subscriber::connect(gpu, &address.path));
            let this = Self(net::accept_with(&listener.0, SocketFlags::CLOEXEC).unwrap());
            this.send(greeting, &[]);
            (this, subscriber.join().unwrap())
        })
    }

    fn send(&self, packet: &[u8], descriptors: &[BorrowedFd<'_>]) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(
            descriptors.is_empty() || control.push(SendAncillaryMessage::ScmRights(descriptors))
        );
        net::sendmsg(&self.0, &[IoSlice::new(packet)], &mut control, SendFlags::NOSIGNAL).unwrap();
    }

    /// Empty once the connection has ended.
    fn hear(&self) -> String {
        let mut packet = [0; 512];
        let bytes = net::recv(&self.0, &mut packet, RecvFlags::empty()).map_or(0, |it| it.0);
        String::from_utf8(packet[..bytes].to_vec()).unwrap()
    }
}

/// In version 1, which a subscriber must go on reading.
fn greeting(rig: &Rig) -> String {
    format!("cuda-video 1 {:032x}", u128::from_be_bytes(rig.gpu.device().uuid().unwrap()))
}

#[test]
fn the_publisher_says_what_the_docs_say() {
    with_emulated_rig(|rig, _| {
        let (address, mut publisher) = Address::bind(rig);
        let subscriber = ByHand::subscriber(&address.path);
        assert_eq!(subscriber.hear(), greeting(rig).replace("cuda-video 1", "cuda-video 2"));
        let nv12 = tagged(info(Format::Nv12, 128, 16), Matrix::Bt709, Range::Limited, Siting::Left);
        let mut frame = publisher.pool(nv12).unwrap().acquire().unwrap();
        frame.set_timestamp(Some(Duration::from_millis(40)));
        publisher.publish(frame).unwrap();
        assert_eq!(subscriber.hear(), "slot 0 65536 NV12 128 16 0 128 2048 128");
        assert_eq!(subscriber.hear(), "frame 0 0 40000000 bt709 limited left - - - - - -");
        subscriber.send(b"release 0", &[]);
        assert_eq!(subscriber.hear(), "retire 0");
    });
}

#[test]
fn a_frames_shape_and_peaks_reach_the_subscriber() {
    with_rig(|rig| {
        let (address, mut publisher) = Address::bind(rig);
        let tags = Tags {
            pixel_aspect: Ratio::new(64, 45),
            mastering_peak: Some(4000),
            max_cll: Some(900),
            ..Tags::default()
        };
        let (mut subscriber, pool) =
            (address.connect(rig), publisher.pool(gray().with_tags(tags).unwrap()).unwrap());
        publish(rig, &mut publisher, &pool, 1);
        assert_eq!(receive(&mut subscriber).info().tags(), tags);
    });
}

#[test]
fn a_bad_message_closes_that_connection_only() {
    with_rig(|rig| {
        let (address, mut publisher) = Address::bind(rig);
        let (mut good, pool) = (address.connect(rig), publisher.pool(gray()).unwrap());
        let (oversized, file) = (vec![b'9'; 100_000], tempfile::tempfile().unwrap());
        let bad: [(&[u8], usize); 9] = [
            (b"", 0),
            (b"\xff\xfe", 0),
            (b"release", 0),
            (b"release 999", 0),
            (b"release 0 0", 0),
            (b"retire 0", 0),
            (&oversized, 0),
            (b"release 7", 1),
            (b"release 8", 8),
        ];
        for (value, (packet, descriptors)) in (0..).zip(bad) {
            let rogue = ByHand::subscriber(&address.path);
            rogue.hear();
            publish(rig, &mut publisher, &pool, value);
            rogue.send(packet, &vec![file.as_fd(); descriptors]);
            while !rogue.hear().is_empty() {}
            assert_all(&receive(&mut good), value);
        }
        wait_until(|| publisher.subscribers() == 1 && pool.stats().held == 0);
    });
}

#[test]
fn another_version_is_refused_by_name() {
    with_rig(|rig| {
        let refusal = ByHand::publisher(rig, b"cuda-video 3 and more").1.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unsupported);
        assert!(refusal.to_string().contains("version 3 of the protocol, and this is version 2"));
        assert_eq!(
            ByHand::publisher(rig, b"HTTP/1.1 400").1.unwrap_err().kind(),
            ErrorKind::InvalidData
        );
    });
}

/// Plays `packets` to a new subscriber and hangs up. Gives the frames' count, and the first error.
fn play(rig: &Rig, memory: BorrowedFd<'_>, packets: &[Vec<u8>]) -> (usize, cuda_video::Error) {
    let (publisher, subscriber) = ByHand::publisher(rig, greeting(rig).as_bytes());
    for packet in packets {
        publisher.send(packet, &[memory][..usize::from(packet.starts_with(b"slot"))]);
    }
    net::shutdown(&publisher.0, net::Shutdown::Write).unwrap();
    let (mut subscriber, mut held) = (subscriber.unwrap(), Vec::new());
    loop {
        match subscriber.receive() {
            Ok(frame) => held.push(frame),
            Err(error) => {
                held.iter().for_each(|frame| assert_all(frame, 0));
                return (held.len(), error);
            }
        }
    }
}

#[test]
fn a_subscriber_refuses_what_a_publisher_may_not_say() {
    with_rig(|rig| {
        let export = Frame::with_allocator(&rig.gpu, gray(), &ExportableAllocator)
            .unwrap()
            .export()
            .unwrap();
        let slot = &*format!("slot 5 {} GRAY8 8 8 0 8", export.size);
        let frame = "frame 0 5 - - - - - - -";
        for (packets, frames, cause) in [
            (&["slot 5 63 GRAY8 8 8 0 8"][..], 0, "past the memory's end"),
            (&["slot 5 65536 GRAY8 8 8 0 7"], 0, "less than its row"),
            (&["slot 5 65536 GRAY8 99999 8 0 8"], 0, "too large"),
            (&["slot 5 65536 GREY 8 8 0 8"], 0, "unknown format"),
            (&["slot 5 65356 GRAY8 8 8 0 8", frame], 0, "no multiple of"),
            (&["slot 5 4194304 GRAY8 8 8 0 8", frame], 0, "cannot be mapped"),
            (&[frame], 0, "out of turn"),
            (&["cuda-video 3 and more"], 0, "out of turn"),
            (&[slot, slot], 0, "out of turn"),
            (&[slot, frame, frame], 1, "out of turn"),
            (&[slot, frame, "retire 5"], 1, "out of turn"),
            (&[slot, "frame 0 5 99999999999999999999999999999 - - - - - -"], 0, "out of range"),
            (&[&"frame ".repeat(100)], 0, "more than 512 bytes"),
        ] {
            let packets: Vec<_> = packets.iter().map(|it| it.as_bytes().to_vec()).collect();
            let (received, error) = play(rig, export.handle.as_fd(), &packets);
            assert_eq!((received, error.kind()), (frames, ErrorKind::InvalidData), "{error}");
            assert!(error.to_string().contains(cause), "{error}");
        }
    });
}
