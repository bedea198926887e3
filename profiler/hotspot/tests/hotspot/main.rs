//! Replays stacks recorded from real JVMs on each CPU, intact and damaged.

mod adapter;
mod damage;
mod freezing;
mod frozen;
mod layout;
mod memo;
mod native;
mod raising;
mod recording;
mod replay;
mod shelf;
mod torn;

use shelf::JVMS;
