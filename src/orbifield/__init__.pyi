# The public names. A line here exports a name, types it and puts it in the API reference.
from orbifield.descriptors.base import Descriptor as Descriptor
from orbifield.descriptors.composition.transformer import (
    CompositionFingerprint as CompositionFingerprint,
)
from orbifield.descriptors.fingerprint.transformer import VoronoiFingerprint as VoronoiFingerprint
from orbifield.descriptors.matrices.coulomb import CoulombMatrix as CoulombMatrix
from orbifield.descriptors.matrices.ewald import EwaldMatrix as EwaldMatrix
from orbifield.descriptors.matrices.sine import SineMatrix as SineMatrix
from orbifield.descriptors.soap.sublattice import SublatticeOverlaps as SublatticeOverlaps
from orbifield.descriptors.soap.transformer import SOAP as SOAP
from orbifield.descriptors.voronoi.local_coulomb import LocalCoulombMatrix as LocalCoulombMatrix
from orbifield.descriptors.voronoi.orbital_field import OrbitalFieldMatrix as OrbitalFieldMatrix
from orbifield.descriptors.voronoi.tessellation import voronoi as voronoi
from orbifield.discover.candidates.substitution import substitute as substitute
from orbifield.discover.ranking.screening import Screening as Screening
from orbifield.errors import OrbifieldError as OrbifieldError
from orbifield.errors import StructureError as StructureError
from orbifield.estimators.base import Estimator as Estimator
from orbifield.estimators.features import TableFeatures as TableFeatures
from orbifield.estimators.kernels.ridge import KernelRidge as KernelRidge
from orbifield.estimators.nearest import NeighboursClassifier as NeighboursClassifier
from orbifield.estimators.nearest import NeighboursRegressor as NeighboursRegressor
from orbifield.estimators.trees.element_trees import ElementTrees as ElementTrees
from orbifield.estimators.trees.forest import ForestClassifier as ForestClassifier
from orbifield.estimators.trees.forest import ForestRegressor as ForestRegressor
from orbifield.explain.curve import learning_curve as learning_curve
from orbifield.explain.importance.permutation import group_importance as group_importance
from orbifield.explain.maps import data_map as data_map
from orbifield.explain.overview.whole import Overview as Overview
from orbifield.explain.overview.whole import explain_model as explain_model
from orbifield.explain.predictions import explain_predictions as explain_predictions
from orbifield.explain.results import Explanation as Explanation
from orbifield.explain.rules import tree_rules as tree_rules
from orbifield.explain.target import explain_target as explain_target
from orbifield.learning.evaluating import evaluate as evaluate
from orbifield.learning.evaluation import Evaluation as Evaluation
from orbifield.learning.evaluation import EvaluationSet as EvaluationSet
from orbifield.learning.model.model import Model as Model
from orbifield.learning.model.model_set import ModelSet as ModelSet
from orbifield.learning.recipes.base import Recipe as Recipe
from orbifield.learning.recipes.base import table_of as table_of
from orbifield.learning.scikit_learn import Classifier as Classifier
from orbifield.learning.scikit_learn import Regressor as Regressor
from orbifield.learning.training import train as train
from orbifield.properties.catalogue import load as load
from orbifield.report import figures as figures
from orbifield.sources import fetch_dataset as fetch_dataset
from orbifield.sources import fetch_mp as fetch_mp
from orbifield.sources import fetch_optimade as fetch_optimade
from orbifield.structures import Structures as Structures
from orbifield.structures import as_structures as as_structures
from orbifield.structures import attach_labels as attach_labels
from orbifield.structures import read as read
from orbifield.structures import write as write
from orbifield.structures.elements import element_property as element_property
from orbifield.workflows.file_jobs import featurize_files as featurize_files
from orbifield.workflows.file_jobs import inspect_files as inspect_files
from orbifield.workflows.file_jobs import predict_files as predict_files
from orbifield.workflows.reporting import write_report as write_report
from orbifield.workflows.screening import screen as screen
from orbifield.workflows.substituting import substitute_files as substitute_files

__version__: str
