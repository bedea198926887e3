mod attach;
mod ebpf;
mod isolation;
mod jfrconv;
mod refusals;
mod released;
mod support;
