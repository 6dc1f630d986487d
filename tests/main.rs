//! The tests of the product as a whole, in one program so that it is linked once.

mod automata;
mod cells;
mod chance;
mod cli;
mod cluster;
mod components;
mod crowds;
mod diagrams;
mod editor;
mod engines;
mod examples;
mod exchange;
mod faults;
mod formatter;
mod incremental;
mod input;
mod manual;
mod modules;
mod partial;
mod signals;
mod structure;
mod support;
mod sweep;
mod symmetry;
mod time;
mod tutorial;
mod views;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
