//! The allocator. Where the system refuses memory, the run ends as at its limit and does not abort.

use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};

use mimalloc::MiMalloc;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

pub fn set_up() {
    // The allocator turns huge pages off for the whole process, but the tables of states ask for them.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(false);
    if pnc_driver::address_limit().is_some() {
        reserve_little();
    }
}

/// Otherwise mimalloc reserves a gigabyte at a time, and glibc 64 MB for each thread.
fn reserve_little() {
    const KILOBYTES: std::ffi::c_long = 32 << 10;
    // SAFETY: there is no other thread yet.
    unsafe {
        mimalloc::sys::mi_option_set(mimalloc::sys::mi_option_arena_reserve, KILOBYTES);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

#[inline(always)]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { refused() } else { block }
}

#[cold]
fn refused() -> ! {
    pnc_driver::wait_for_the_end();
    let _ = io::stderr().write_all(b"error: the system has no more memory for pnc\n");
    std::process::exit(crate::UNDECIDED.into())
}

// SAFETY: each call goes to mimalloc as it came, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        granted(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
