from agents.grading.splits import held_out

__all__ = ["held_out"]
