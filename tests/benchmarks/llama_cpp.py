"""Runs the programs of llama.cpp or of its fork ik_llama.cpp, and searches for their best settings."""

import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness import ProgramFailed, last_json, run
from work import Work

# The peer's file types that answer to each of gyre's weight formats, the usual one first.
FILE_TYPES = {"stored": ["F16", "BF16"], "q8": ["Q8_0", "Q8_K_R8", "Q8_KV"], "q4": ["Q4_0"]}


@dataclass(frozen=True)
class Settings:
    file_type: str = "Q8_0"
    switches: str = "-fa -mqkv -rtr"  # those that are on; of these, llama.cpp has only -fa
    keys: str = "f16"  # the cache's types
    values: str = "f16"
    micro_batch: int = 512
    huge_pages: bool = True  # through glibc's malloc: the peer's -thp needs reserved pages and no -rtr

    def toggled(self, switch: str) -> "Settings":
        return replace(self, switches=" ".join(sorted(set(self.switches.split()) ^ {switch})))

    def flags(self, fork: bool, for_llama_bench: bool) -> list[str]:
        """llama-bench wants a 0 or 1 after each switch; the other programs want it bare."""
        flags = ["-ctk", self.keys, "-ctv", self.values, "-ub", str(self.micro_batch)]
        switches = self.switches.split()
        flags += ["-fa", (["0", "1"] if fork else ["off", "on"])["-fa" in switches]]
        for switch in switches:
            if fork and switch != "-fa":
                flags += [switch, "1"] if for_llama_bench else [switch]
        return flags


@dataclass(frozen=True)
class Peer:
    programs: Path
    models: Path
    threads: int
    fork: bool = True  # ik_llama.cpp

    def file(self, model: str, file_type: str) -> Path:
        """MODEL.gguf, or the peer's own quantised copy, which is made on first use."""
        source = self.models / f"{model}.gguf"
        if file_type == "F16":
            return source
        path = self.models / f"{model}.{'ik.' * self.fork}{file_type}.gguf"
        if not path.exists():
            partial = path.with_suffix(".partial")
            run(self.programs / "llama-quantize", source, partial, file_type, self.threads)
            partial.rename(path)
        return path

    def call(self, program: str, model: str, settings: Settings, *arguments: object) -> str:
        flags = settings.flags(self.fork, for_llama_bench=program == "llama-bench")
        file = self.file(model, settings.file_type)
        tunables = f"GLIBC_TUNABLES=glibc.malloc.hugetlb={int(settings.huge_pages)}"
        with tempfile.TemporaryDirectory() as folder:  # for the log that they leave where they run
            command = ["env", "-C", folder, tunables, self.programs.absolute() / program]
            return run(*command, "-m", file.absolute(), "-t", self.threads, *flags, *arguments)

    def rate(self, model: str, settings: Settings, work: Work, repeats: int) -> float:
        """Median tokens/s. A first, cold run is dropped, unless the work is long enough to hide it."""
        cold = int(work.positions < 2048)
        if work.batch > 1:
            sizes = [
                "-npp",
                max(work.depth, 1),
                "-ntg",
                work.generate,
                "-c",
                work.batch * (work.positions + 1),
            ]
            runs = ",".join([str(work.batch)] * (cold + repeats))
            table = self.call("llama-batched-bench", model, settings, *sizes, "-npl", runs)
            rates = [float(line.split("|")[8]) for line in re.findall(r"^\| +\d.*", table, re.MULTILINE)]
        else:
            sizes = ["-p", work.prompt, "-n", work.generate]
            if work.depth and not self.fork:
                sizes += ["-d", work.depth]
            elif work.depth:
                sizes = ["-p", 0, "-n", 0, "-gp", f"{work.depth},{work.generate}"]
            report = self.call("llama-bench", model, settings, *sizes, "-r", cold + repeats, "-o", "json")
            rates = [work.tokens * 1e9 / time for time in last_json(report)[0]["samples_ns"]]
        return statistics.median(rates[cold:])


def search(measure: Callable[[Settings], float], start: Settings, file_types: list[str]) -> list[Settings]:
    """Changes one setting at a time, keeping what is faster. Logs each try and returns the best three."""
    rates: dict[Settings, float] = {}

    def best_after(settings: Settings) -> Settings:
        if settings not in rates:
            try:
                rates[settings] = measure(settings)
            except ProgramFailed:  # the peer cannot run every combination
                rates[settings] = 0
            print(f"{rates[settings]:10.1f} {settings}", file=sys.stderr)
        return max(rates, key=rates.__getitem__)

    best = best_after(start)
    for file_type in file_types:
        best = best_after(replace(best, file_type=file_type))
    for switch in ["-fa", "-rtr", "-mqkv", "-muge", "-no-fug"]:
        best = best_after(best.toggled(switch))
    for keys, values in [("f16", "f16"), ("bf16", "bf16"), ("q8_0", "f16"), ("q8_0", "q8_0")]:
        best = best_after(replace(best, keys=keys, values=values))
    for micro_batch in [128, 256, 512, 1024]:
        best = best_after(replace(best, micro_batch=micro_batch))
    best_after(replace(best, huge_pages=not best.huge_pages))
    return sorted(filter(rates.get, rates), key=rates.__getitem__, reverse=True)[:3]
