from . import tags as tags
from .checks.api import check as check, check_env as check_env
from .envs.actions import ActionLayout as ActionLayout
from .envs.batch import EnvBatch as EnvBatch
from .envs.family import EnvFamily as EnvFamily
from .envs.observations import ObservationLayout as ObservationLayout, image_axes as image_axes
from .envs.spaces import Spaces as Spaces
from .errors import PgzooError as PgzooError, Refused as Refused, RunFailed as RunFailed
from .extras import require_extra as require_extra
from .hookspecs import hookimpl as hookimpl
from .launch import rank_count as rank_count
from .learning.agent import Agent as Agent
from .learning.credit import assign_credit as assign_credit
from .learning.devices import quick_view as quick_view, take_rows as take_rows
from .learning.layers import linear as linear, tanh as tanh
from .learning.optimizer import MakeOptimizer as MakeOptimizer, Optimizer as Optimizer
from .learning.rollout import (
    Minibatch as Minibatch,
    Replayed as Replayed,
    Rollout as Rollout,
    Transitions as Transitions,
    discounted_sum as discounted_sum,
)
from .learning.targets import TargetSync as TargetSync
from .memory import require_memory as require_memory
from .options import Option as Option
from .parts import (
    Advantage as Advantage,
    Baseline as Baseline,
    Distribution as Distribution,
    Explorer as Explorer,
    Feed as Feed,
    MinibatchUpdater as MinibatchUpdater,
    Network as Network,
    Policy as Policy,
    Runner as Runner,
    Trunk as Trunk,
    Updater as Updater,
)
from .planning.plan import Plan as Plan
from .processes import Channel as Channel, WorkerPool as WorkerPool
from .ranks import Ranks as Ranks, all_ranks as all_ranks
from .registration import register as register, register_recipe as register_recipe
from .runs.api import resume as resume, train as train
from .runs.collector import Collector as Collector
from .runs.evaluation import Evaluation as Evaluation
from .runs.events import (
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
from .runs.job import Job as Job
from .runs.lockstep import LockstepTrainer as LockstepTrainer
from .runs.trainer import Report as Report, Trainer as Trainer
from .saved.api import evaluate as evaluate, export as export, load as load
from .specs import PartSpec as PartSpec, Recipe as Recipe
from .studies.comparing import compare as compare
from .studies.findings import Findings as Findings
from .studies.gradients import Gradients as Gradients, gradients as gradients
from .studies.reporting import report as report
from .studies.tuning import Tuned as Tuned, tune as tune
