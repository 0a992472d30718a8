"""What a run of suggestions tells the analyst, in the terminal and in the window alike."""

from dragoman.agent.suggest.job import Estimate, Result
from dragoman.text import counted


def before(estimate: Estimate, model: str) -> str:
    """`model` is the endpoint's label, or nothing."""
    exact = f"{counted(estimate.exact, 'edit')} can be proposed with no model."
    if not model:
        return f"{exact} {counted(estimate.functions, 'function')} would need one."
    resumed = f" This goes on from a run that covered {estimate.done_before:,}." * bool(estimate.done_before)
    return (
        f"{exact} {counted(estimate.functions, 'function')} would go to {model}: about "
        f"{_rounded(estimate.prompt_tokens):,} tokens in and {_rounded(estimate.answer_tokens):,} out, "
        f"and more if it reasons first.{resumed}"
    )


def _rounded(tokens: int) -> int:
    return round(tokens, 2 - len(str(tokens)))


def after(result: Result, proposed: int) -> str:
    parts = [f"{counted(proposed, 'edit')} to review." if proposed else "Nothing to suggest."]
    if result.asked:
        tokens = counted(result.prompt_tokens + result.answer_tokens, "token")
        parts.append(f"The model read {counted(result.asked, 'function')} for {tokens}.")
    if result.unanswered:
        parts.append(f"It gave no usable answer for {result.unanswered:,}.")
    if result.left and (result.asked or result.stopped):
        parts.append(f"{result.stopped} Suggest again to go on with {counted(result.left, 'function')}.".strip())
    return " ".join(parts)
