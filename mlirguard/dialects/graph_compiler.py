"""The cpuruntime dialect of Intel's graph-compiler: two stacks a thread, beside malloc."""

import mlirguard

mlirguard.allocator("cpuruntime.alloc", "cpuruntime.dealloc")
mlirguard.allocator("cpuruntime.alloc{threadLocal}", "cpuruntime.dealloc{threadLocal}")
# The second pool, as earlier revisions spell it.
mlirguard.allocator("cpuruntime.threadAlloc", "cpuruntime.threadDealloc")

# What it prints is for debugging, and is not compared.
mlirguard.describe("cpuruntime.printf", kind="ignored")
