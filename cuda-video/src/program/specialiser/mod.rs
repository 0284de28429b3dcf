//! Specialises a kernel's PTX for one set of choices. `kernels/common/specialise.cuh` is the kernels' side.
//!
//! It is a partial evaluator. It runs all the integer arithmetic and branches that the choices decide, unrolls the
//! loops that ask for it, and keeps only the instructions whose results are used. A kernel for each pair of formats
//! would be megabytes, and the driver's compiler takes most of its time over code that it then drops.

mod arithmetic;
mod residue;
mod template;
#[cfg(test)]
mod tests;
mod walk;

pub(super) use template::Template;

impl Template<'_> {
    /// The PTX for `choices`. Its first line lists them, for the emulator and for a reader of the driver's log.
    ///
    /// # Panics
    ///
    /// If the kernel leaves an index or the end of an unrolled loop to be decided as it runs.
    pub(super) fn specialise(&self, choices: &[i32]) -> String {
        let mut residue = walk::walk(self, choices);
        residue.drop_unused();
        residue.print(self, choices)
    }
}
