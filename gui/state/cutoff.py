"""User actions that change the threshold or the tolerance."""

from core.analysis.evaluator import Evaluator
from core.analysis.thresholds.policy import list_models_sharing_rule, with_cutoffs
from core.settings.evaluation_config import Cutoff
from gui.state.session_state import SessionState


class ThresholdController:
    def __init__(self, session: SessionState) -> None:
        self._session = session

    def set_value(self, value: float, threshold_index: int = 0) -> None:
        """Set the threshold or tolerance to `value`. `threshold_index` 1 is the review threshold."""
        session = self._session
        evaluator = session.evaluator
        slider = evaluator.task.build_slider(evaluator, threshold_index)
        if slider is None:
            return
        if threshold_index == 0:
            session.jobs.cancel((session, "cutoff"))
        session.current_analysis = session.analysis.with_evaluator(
            evaluator.with_config(slider.apply_value(evaluator.config, value))
        )
        # The notice about a rule that had no solution must be removed along with the rule.
        if threshold_index == 0 and evaluator.has_scores and evaluator.get_policy(evaluator.model).fallback_reason:
            session.config_changed.emit()
        else:
            session.threshold_changed.emit()

    def drag_to(self, value: float, threshold_index: int = 0) -> None:
        """Set the threshold or tolerance from a chart marker that was dragged to `value`."""
        evaluator = self._session.evaluator
        if slider := evaluator.task.build_slider(evaluator, threshold_index):
            self.set_value(slider.snap_value(value), threshold_index)

    def step_by(self, steps: int, threshold_index: int = 0) -> None:
        evaluator = self._session.evaluator
        if slider := evaluator.task.build_slider(evaluator, threshold_index):
            self.set_value(slider.step_value(steps), threshold_index)

    def apply_rule(self, cutoff: Cutoff) -> None:
        """Apply the `cutoff` rule in the background to the active model and to the models that share its rule."""
        session = self._session
        evaluator = session.evaluator
        if not evaluator.has_scores:
            return  # Another dataset was loaded while the menu was open.
        cutoffs = dict.fromkeys(list_models_sharing_rule(evaluator.config, evaluator.models, evaluator.model), cutoff)

        def on_done(optimized: Evaluator) -> None:
            # The config may have changed while the job ran.
            merged_config = with_cutoffs(
                session.evaluator.config, {model: optimized.config.cutoffs[model] for model in cutoffs}
            )
            for model, threshold in optimized.config.review_thresholds.items():
                if model in merged_config.review_thresholds:
                    merged_config = merged_config.with_model(model, review_threshold=threshold)
            session.update_config(models=merged_config.models, approvals=merged_config.approvals)

        session.error_occurred.emit(None)
        session.jobs.run(
            (session, "cutoff"), lambda _progress: evaluator.apply_cutoffs(cutoffs, (evaluator.model,)), on_done
        )
