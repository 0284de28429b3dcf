use std::sync::Arc;

use super::*;
use crate::sync::Mutex;

/// Notes the last byte of each picture that it is given, and whether its frame is wanted.
struct Spy(Arc<Mutex<Vec<(u8, bool)>>>);

impl Engine for Spy {
    fn send(&mut self, picture: &Coded<'_>) -> Result<()> {
        self.0.lock().extend(picture.data.last().map(|&name| (name, !picture.is_hidden)));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn reset(&mut self) {}

    fn receive(&mut self) -> Option<Event> {
        None
    }

    fn stated(&self) -> Stated {
        Stated::default()
    }
}

#[test]
fn a_picture_that_nothing_refers_to_is_decoded_only_if_it_is_wanted() {
    let (gpu, seen) = (Context::emulated().unwrap(), Arc::default());
    let spares: Spares = [Some(Box::new(Spy(Arc::clone(&seen)))), None];
    let recipe = Recipe::new(Codec::Mpeg2, Tags::default(), None);
    let mut decoder = Decoder::assemble(recipe, Resources::new(&gpu, false), spares).unwrap();
    decoder.send(Packet::new(&[0, 0, 1, 0xb3, 0xff], None)).unwrap();
    // MPEG-2 numbers the types I, P and B from 1.
    for (name, kind, is_wanted) in
        [(b'a', 1, false), (b'b', 2, false), (b'c', 3, false), (b'd', 3, true)]
    {
        let data = [0, 0, 1, 0, 0, kind << 3, name];
        decoder.send(Packet { is_hidden: !is_wanted, ..Packet::new(&data, None) }).unwrap();
    }
    assert_eq!(*seen.lock(), [(b'a', false), (b'b', false), (b'd', true)]);
}
