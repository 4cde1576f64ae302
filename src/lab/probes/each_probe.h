// Each probe is one function, in the file of its name. It leaves the result's name to the caller.
#pragma once

#include "lab/probes/harness.h"

namespace hastu::lab::probes {

ProbeResult probe_latency(const Harness& harness);
ProbeResult probe_bandwidth(const Harness& harness);
ProbeResult probe_banks(const Harness& harness);
ProbeResult probe_fma(const Harness& harness);
ProbeResult probe_special(const Harness& harness);
ProbeResult probe_mma(const Harness& harness);
ProbeResult probe_loads(const Harness& harness);
ProbeResult probe_cp_async(const Harness& harness);
ProbeResult probe_occupancy(const Harness& harness);
ProbeResult probe_sync(const Harness& harness);
ProbeResult probe_launch(const Harness& harness);

// In sm90/.
ProbeResult probe_wgmma(const Harness& harness);
ProbeResult probe_tma(const Harness& harness);
ProbeResult probe_dsmem(const Harness& harness);
ProbeResult probe_cluster_sync(const Harness& harness);

// The kernels of probe_fma, which other measurements use as a load.
enum class FmaChains { kOne, kEight };  // independent chains in each thread
Timings time_fmas(const Harness& harness, FmaChains chains, const Grid& grid, int rounds);
Figure fma_rate(const Harness& harness, FmaChains chains, const Grid& grid, std::string name,
                int rounds);

// A part of probe_bandwidth: reads all but the last megabyte or so of `data` once.
Figure read_by_bulk_copies(const Harness& harness, const RandomData& data, size_t bytes);

}  // namespace hastu::lab::probes
