from . import shared_options as shared_options, tags as tags
from .authoring.checks.api import check as check, check_env as check_env
from .base.errors import PgzooError as PgzooError, Refused as Refused, RunFailed as RunFailed
from .base.extras import require_extra as require_extra
from .base.limits import require_memory as require_memory
from .base.options import Option as Option
from .base.specs import PartSpec as PartSpec, Recipe as Recipe, TaskFacts as TaskFacts
from .base.tensors import quick_view as quick_view, take_rows as take_rows
from .compiler.layers import linear as linear, tanh as tanh
from .compiler.recorder import can_skip as can_skip
from .discovery.hookspecs import hookimpl as hookimpl
from .discovery.registration import register as register, register_recipe as register_recipe
from .envs.batch import EnvBatch as EnvBatch
from .envs.family import EnvFamily as EnvFamily
from .envs.tensor_env import TensorEnv as TensorEnv
from .inference.api import evaluate as evaluate, export as export, load as load
from .learning.agent import Agent as Agent
from .learning.optimizer import MakeOptimizer as MakeOptimizer, Optimizer as Optimizer
from .learning.replay_ring import ReplayRing as ReplayRing
from .parallel.launch import rank_count as rank_count
from .parallel.processes import Channel as Channel, WorkerPool as WorkerPool
from .parallel.ranks import Ranks as Ranks, all_ranks as all_ranks
from .parts.actions import ActionLayout as ActionLayout
from .parts.batches import (
    Minibatch as Minibatch,
    Replayed as Replayed,
    Rollout as Rollout,
    Transitions as Transitions,
    discounted_sum as discounted_sum,
)
from .parts.credit import assign_credit as assign_credit
from .parts.critics import Critic as Critic, Critics as Critics, Estimates as Estimates
from .parts.distribution import (
    Distribution as Distribution,
    Reparameterised as Reparameterised,
    rsample_with_log_prob as rsample_with_log_prob,
)
from .parts.epochs import EpochUpdater as EpochUpdater
from .parts.kinds import (
    Advantage as Advantage,
    Baseline as Baseline,
    Collector as Collector,
    Explorer as Explorer,
    Feed as Feed,
    MinibatchUpdater as MinibatchUpdater,
    Network as Network,
    Policy as Policy,
    Reward as Reward,
    Schedule as Schedule,
    Trunk as Trunk,
    Updater as Updater,
    UpdateRule as UpdateRule,
    WeightLayout as WeightLayout,
)
from .parts.modes import evaluating as evaluating
from .parts.observations import ObservationLayout as ObservationLayout, image_axes as image_axes
from .parts.on_policy import (
    diagnose_policy as diagnose_policy,
    entropy_bonus as entropy_bonus,
    explained_variance as explained_variance,
    sampled_kl as sampled_kl,
    standardized as standardized,
)
from .parts.spaces import Spaces as Spaces
from .parts.targets import TargetSync as TargetSync
from .planning.plan import Plan as Plan
from .run_folder.events import (
    Compiling as Compiling,
    Event as Event,
    Finished as Finished,
    Metrics as Metrics,
    Notice as Notice,
    Progress as Progress,
    Result as Result,
    Started as Started,
    StopTraining as StopTraining,
)
from .studies.compare import compare as compare
from .studies.gradients.api import Gradients as Gradients, gradients as gradients
from .studies.report.api import report as report
from .studies.report.findings import Findings as Findings
from .studies.report.plot import Plot as Plot, plot as plot
from .studies.tune.api import Tuned as Tuned, tune as tune
from .training.api import resume as resume, train as train
from .training.evaluation import Evaluation as Evaluation
from .training.job import Job as Job
from .training.lockstep import LockstepTrainer as LockstepTrainer
from .training.runner import Runner as Runner
from .training.trainer import Report as Report, Trainer as Trainer
