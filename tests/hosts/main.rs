//! What every host shares: the cases, the stepping of jobs, the renderers and the command line.

mod cases;
mod command_line;
mod odd_requests;
