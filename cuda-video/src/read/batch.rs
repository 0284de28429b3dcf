//! Fills a tensor from many files. The workers decode, and the caller's thread converts what they post.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::decoding::Step;
use super::planner::Run;
use super::workers::{Job, Mail};
use super::{Reader, Video, Zoom};
use crate::{ConvertOptions, Error, Frame, Mapping, Result, Stream, Tensor};

/// Some frames of one video, and the places of a tensor that they go to.
#[derive(Clone, Debug)]
pub struct Request {
    /// The frames' source.
    pub video: Video,
    /// The frames' indices, in any order and with any repeats.
    pub frames: Vec<usize>,
    /// For each frame, its place: the index of the tensor's picture that it becomes. No two frames of one call may
    /// share a place.
    pub places: Vec<usize>,
    /// How each upright frame is converted.
    pub options: ConvertOptions,
    /// The part of each frame to take, in place of the options' fit.
    pub zoom: Option<Zoom>,
}

impl Request {
    /// Asks for `frames` in consecutive places from `first_place` on, with the default options.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an index is past the video's end, or there are more
    /// than 2²⁶ indices.
    pub fn new(
        video: Video,
        frames: impl IntoIterator<Item = usize>,
        first_place: usize,
    ) -> Result<Self> {
        let frames = video.select(frames)?;
        let places = (0..frames.len()).map(|step| first_place.saturating_add(step)).collect();
        Ok(Self { video, frames, places, options: ConvertOptions::default(), zoom: None })
    }
}

/// A request that has runs under way.
struct Active {
    request: Request,
    /// The frames that have yet to come, each with its positions in the request.
    awaited: BTreeMap<usize, Vec<usize>>,
    runs_left: usize,
    mappings: Result<Vec<Option<Mapping>>>,
}

struct Batch<'a> {
    reader: &'a Reader,
    tensor: &'a mut Tensor,
    /// The most bytes of frames that can be posted with no worker waiting.
    mail_bytes: u64,
    stream: Stream,

    is_taken: Vec<bool>,
    outcomes: Vec<Result<Vec<Mapping>>>,
    /// The requests under way, by their numbers, which are indices into `outcomes`.
    active: BTreeMap<usize, Active>,
    /// The runs under way, by their IDs, each with its request's number.
    runs: BTreeMap<u64, (usize, Arc<Run>)>,
}

pub(super) fn read(
    reader: &Reader,
    requests: &mut dyn Iterator<Item = Result<Request>>,
    tensor: &mut Tensor,
) -> Vec<Result<Vec<Mapping>>> {
    let begin = || {
        reader.context().require_same(tensor.context(), "tensor")?;
        Result::Ok((Job::with_bounded_mail(&reader.workers)?, Stream::new(reader.context())?))
    };
    let (mut job, stream) = match begin() {
        Ok(begun) => begun,
        Err(error) => return requests.map(|_| Err(Error::clone(&error))).collect(),
    };
    let mut batch = Batch {
        reader,
        mail_bytes: job.mail_bytes(),
        stream,

        is_taken: vec![false; tensor.info().batch],
        tensor,
        outcomes: Vec::new(),
        active: BTreeMap::new(),
        runs: BTreeMap::new(),
    };
    for request in requests {
        let started = request.and_then(|request| batch.start(&mut job, request));
        batch.outcomes.push(started.map(|()| Vec::new()));
        job.take_mail(false, |mail| batch.receive(mail));
        while !batch.can_look_away() {
            job.take_mail(true, |mail| batch.receive(mail));
        }
    }
    while !batch.runs.is_empty() {
        job.take_mail(true, |mail| batch.receive(mail));
    }
    batch.outcomes
}

impl Batch<'_> {
    /// Whether this thread can take the caller's next request now. That may be slow, as it may open a file, so the
    /// mailbox must have room for all the frames that are still to come.
    fn can_look_away(&self) -> bool {
        let bytes =
            |it: &Active| it.awaited.len() as u64 * it.request.video.source.footprint.frame_bytes();
        let has_room = self.active.values().map(bytes).sum::<u64>() <= self.mail_bytes;
        self.runs.is_empty()
            || (has_room && self.runs.len() < 2 * self.reader.workers.useful_runs())
    }

    fn start(&mut self, job: &mut Job, request: Request) -> Result<()> {
        let video = &request.video;
        video.select(request.frames.iter().copied())?;
        self.claim(&request)?;
        let mut awaited = BTreeMap::<_, Vec<_>>::new();
        request
            .frames
            .iter()
            .zip(0..)
            .for_each(|(&frame, position)| awaited.entry(frame).or_default().push(position));
        let (number, mut runs) = (self.outcomes.len(), video.plan(&request.frames));
        // With the longest first, the engines finish together.
        runs.sort_by_key(|run| Reverse(run.packets.len()));
        let (runs_left, ids) = (runs.len(), job.submit(runs.iter().map(|run| video.task(run))));
        self.runs.extend(ids.zip(runs.into_iter().map(|run| (number, run))));
        if runs_left > 0 {
            let mappings = Ok(vec![None; request.frames.len()]);
            self.active.insert(number, Active { request, awaited, runs_left, mappings });
        }
        Ok(())
    }

    /// Reserves all of a request's places in the tensor, or none.
    fn claim(&mut self, Request { frames, places, .. }: &Request) -> Result<()> {
        if frames.len() != places.len() {
            return Err(Error::invalid(format!(
                "{} frames cannot go to {} places",
                frames.len(),
                places.len()
            )));
        }
        for (count, &place) in places.iter().enumerate() {
            let why = match self.is_taken.get_mut(place).map(|it| std::mem::replace(it, true)) {
                Some(false) => continue,
                Some(true) => format!("two frames cannot both go to place {place} of the tensor"),
                None => format!(
                    "the tensor has no place {place}, as it holds {} pictures",
                    self.is_taken.len()
                ),
            };
            places[..count].iter().for_each(|&place| self.is_taken[place] = false);
            return Err(Error::invalid(why));
        }
        Ok(())
    }

    /// Converts the frames that have been posted, with one call for each request.
    fn receive(&mut self, mail: Mail) {
        let (mut arrived, mut ended) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (id, step) in mail {
            let Some((number, run)) = self.runs.get(&id).cloned() else { continue };
            let Some(active) = self.active.get_mut(&number) else { continue };
            let video = &active.request.video;
            let outcome = match step {
                Step::Frame(output, _) => {
                    let Some((index, positions)) = run
                        .frame_of(output.picture)
                        .and_then(|it| active.awaited.remove_entry(&it))
                    else {
                        continue;
                    };
                    video
                        .accept(index, output)
                        .map(|frame| arrived.entry(number).or_default().push((frame, positions)))
                }
                Step::End(ending) => {
                    self.runs.remove(&id);
                    ended.push(number);
                    let missing =
                        run.wanted.iter().filter_map(|it| active.awaited.remove_entry(&it.1)).min();
                    ending.and_then(|_| {
                        missing.map_or(Ok(()), |(index, _)| Err(video.fault(index, "missing")))
                    })
                }
            };
            active.note(outcome);
        }
        for (number, frames) in arrived {
            let outcome = self.convert(number, &frames);

            self.active.entry(number).and_modify(|active| active.note(outcome));
        }
        for number in ended {
            self.active.entry(number).and_modify(|active| active.runs_left -= 1);
            if self.active.get(&number).is_some_and(|active| active.runs_left == 0)
                && let Some(Active { mappings, .. }) = self.active.remove(&number)
            {
                self.outcomes[number] = mappings.map(|all| all.into_iter().flatten().collect());
            }
        }
    }

    fn convert(&mut self, number: usize, frames: &[(Frame, Vec<usize>)]) -> Result<()> {
        let Some(Active { request, mappings: Ok(mappings), .. }) = self.active.get_mut(&number)
        else {
            return Ok(());
        };
        let (Request { video, places, options, zoom, .. }, mut sources) = (request, Vec::new());
        for (frame, positions) in frames {
            let stored = frame.info();
            let geometry = if video.upright {
                video.track().geometry(stored)
            } else {
                ConvertOptions::default()
            };
            let (upright, picture) = (geometry.unscaled(stored)?, self.tensor.picture);
            let options = zoom.map_or(Ok(*options), |it| it.applied(options, upright, picture))?;
            let both = geometry.followed_by(stored, &options)?;
            let mapping = options.mapping(upright, picture)?;
            for &position in positions {
                mappings[position] = Some(mapping);
                sources.push(Ok((places[position], frame.view(), both)));
            }
        }
        self.reader
            .workers
            .converter
            .convert_to_places(&self.stream, sources, self.tensor)
            .map(drop)
    }
}

impl Active {
    /// Keeps the first error.
    fn note(&mut self, outcome: Result<()>) {
        if let (Ok(_), Err(error)) = (&self.mappings, outcome) {
            self.mappings = Err(error);
        }
    }
}
