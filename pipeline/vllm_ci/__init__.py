"""The check that vLLM's CI runs against vllm-ascend: the pytest entry, and `analyze-range`'s parts.

Pipelines call it and log scrapers parse it, so its wording is fixed.
"""

from pipeline.vllm_ci.entry import check_pull_request

__all__ = ["check_pull_request"]
