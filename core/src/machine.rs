//! What the hot loops ask of the processor.

/// Asks the processor to start loading `value`.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing that can be observed.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    // With no instruction for it, a read whose result nothing waits for does nearly as well.
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the byte lies within `value`, and may be uninitialised.
    unsafe {
        const { assert!(size_of::<T>() > 0) };
        std::ptr::from_ref(value).cast::<std::mem::MaybeUninit<u8>>().read_volatile();
    }
}

/// The positions of the bits that are set, rising.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
