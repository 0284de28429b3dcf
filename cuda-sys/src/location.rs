//! The member of `CUmemLocation`'s union that the bindings leave out, to keep `id` a plain field.

use crate::CUmemLocation;

impl CUmemLocation {
    /// The `deviceId` and `localityDomainId` of C's `localized`, which lie over [`id`](Self::id). They
    /// belong to the location type `CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN`, which CUDA 13.0 lacks.
    pub const fn localized(&self) -> (u8, u8) {
        let [device, domain, ..] = self.id.to_ne_bytes();
        (device, domain)
    }

    /// Sets what [`localized`](Self::localized) gives.
    pub const fn set_localized(&mut self, device: u8, domain: u8) {
        self.id = i32::from_ne_bytes([device, domain, 0, 0]);
    }
}
