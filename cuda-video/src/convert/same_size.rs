//! Plans a launch of `kernels/same_size.cu`.

use super::abi::{self, TILE, WARP, WARPS};
use super::axis::Grid;
use super::colours::Colours;
use super::kernel;
use super::launcher::Plan;
use super::task::Task;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Choices {
    /// For the source and the destination; across, and down.
    centred: [[bool; 2]; 2],
    aligned: [bool; 2],
    terms: u16,
    biased: bool,
    /// A bit for the source's transfer, and one for the destination's; none if no light changes.
    transfers: [u8; 2],
}

impl Choices {
    pub(super) fn values(self) -> Vec<(&'static str, i32)> {
        vec![
            ("SRC_CENTRED_X", self.centred[0][0].into()),
            ("SRC_CENTRED_Y", self.centred[0][1].into()),
            ("DST_CENTRED_X", self.centred[1][0].into()),
            ("DST_CENTRED_Y", self.centred[1][1].into()),
            ("SRC_ALIGNED", self.aligned[0].into()),
            ("DST_ALIGNED", self.aligned[1].into()),
            ("TERMS", self.terms.into()),
            ("BIASED", self.biased.into()),
            ("SRC_TRANSFERS", self.transfers[0].into()),
            ("DST_TRANSFERS", self.transfers[1].into()),
        ]
    }
}

/// None unless the tasks are simple, and differ only in their addresses.
pub(super) fn plan(tasks: &[Task<'_>]) -> Option<Plan<abi::Conversion>> {
    let (first, infos) = (&tasks[0], |task: &Task<'_>| [task.src.info, task.dst.info]);
    if !tasks.iter().all(|task| task.is_simple() && infos(task) == infos(first)) {
        return None;
    }
    let (Colours { direct, recolouring: (recolouring, encoding), biased, .. }, target) =
        (first.colours, first.mapping.target);
    let (mixing, biased) = (direct.unwrap_or(encoding), direct.and(biased));
    let choices = Choices {
        centred: infos(first).map(|info| Grid::all(&info)[1].map(|grid| grid.centred)),
        aligned: [
            tasks.iter().all(|task| task.src.takes_whole_tiles()),
            tasks.iter().all(|task| task.dst.takes_whole_tiles()),
        ],
        terms: mixing.terms,
        biased: biased.is_some(),
        transfers: recolouring.transfers.map(|it| u8::from(direct.is_none()) << it),
    };
    let pair = |task: &Task<'_>| [task.src.surface, task.dst.surface];
    let mut list = Vec::new();
    if tasks.len() > 1 {
        tasks.iter().for_each(|task| list.extend_from_slice(bytemuck::bytes_of(&pair(task))));
    }
    Some(Plan {
        choices: kernel::Choices::SameSize(choices),
        parameter: abi::Conversion {
            pair: pair(first),
            pairs: 0,
            sizes: [[target.width, target.height]; 2],
            matrix: biased.unwrap_or(mixing.matrix),
            recolouring,
            unused: 0,
        },
        list,
        set_list: |parameter, address| parameter.pairs = address,
        grid: [target.width.div_ceil(WARP * TILE), target.height.div_ceil(WARPS * TILE)],
    })
}
