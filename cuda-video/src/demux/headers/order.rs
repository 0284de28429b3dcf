//! Keeps the order of display rising where a stream's own counts go back.

use super::ORDER_GAP;

pub(crate) struct Rising {
    shift: i64,
    /// The highest order so far, and the previous highest. A new picture is shown between the two, or after both.
    highest: [i64; 2],
}

impl Default for Rising {
    fn default() -> Self {
        Self { shift: 0, highest: [i64::MIN; 2] }
    }
}

impl Rising {
    /// Whether a picture of this `order` would be shown among those that are long past.
    pub(super) fn is_overtaken(&self, order: i64) -> bool {
        order.saturating_add(self.shift) <= self.highest[1]
    }

    /// The next picture's order. If it `is_latest`, as a key frame is, it comes after all the earlier ones.
    pub(crate) fn next(&mut self, order: i64, is_latest: bool) -> i64 {
        let [highest, _] = self.highest;
        if is_latest && order.saturating_add(self.shift) <= highest {
            self.shift = highest.saturating_sub(order).saturating_add(ORDER_GAP);
        }
        let order = order.saturating_add(self.shift);
        if order > highest {
            self.highest = [order, highest];
        }
        order
    }
}
