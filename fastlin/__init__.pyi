# What type checkers see of the names that __init__.py loads on first use.
from fastlin import backend as backend
from fastlin import decisions as decisions
from fastlin import geometry as geometry
from fastlin import io as io
from fastlin import metrics as metrics
from fastlin import model_selection as model_selection
from fastlin import plot as plot
from fastlin import reference as reference
from fastlin._data.dataset import Dataset as Dataset
from fastlin._links import logit as logit
from fastlin._links import sigmoid as sigmoid
from fastlin._links import softmax as softmax
from fastlin._runtime.threads import get_num_threads as get_num_threads
from fastlin._runtime.threads import num_threads as num_threads
from fastlin._runtime.threads import set_num_threads as set_num_threads
from fastlin._versions import show_versions as show_versions
from fastlin._warmup import warmup as warmup
from fastlin.estimators._categorical_nb import CategoricalNB as CategoricalNB
from fastlin.estimators._count_nb import BernoulliNB as BernoulliNB
from fastlin.estimators._count_nb import ComplementNB as ComplementNB
from fastlin.estimators._count_nb import MultinomialNB as MultinomialNB
from fastlin.estimators._em import EMClassifier as EMClassifier
from fastlin.estimators._fisher import FisherDiscriminant as FisherDiscriminant
from fastlin.estimators._gaussian_nb import GaussianNB as GaussianNB
from fastlin.estimators._lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from fastlin.estimators._logistic import LogisticRegression as LogisticRegression
from fastlin.estimators._logistic_cv import LogisticRegressionCV as LogisticRegressionCV
from fastlin.estimators._mixed_nb import NaiveBayes as NaiveBayes
from fastlin.estimators._one_vs_one import OneVsOneClassifier as OneVsOneClassifier
from fastlin.estimators._one_vs_rest import OneVsRestClassifier as OneVsRestClassifier
from fastlin.estimators._perceptron import Perceptron as Perceptron
from fastlin.estimators._qda import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
from fastlin.estimators._ridge import RidgeClassifier as RidgeClassifier
from fastlin.estimators._sgd import SGDClassifier as SGDClassifier
from fastlin.estimators._summary import Summary as Summary
from fastlin.estimators._svm import LinearSVC as LinearSVC
from fastlin.estimators._table_encoder import TableEncoder as TableEncoder
from fastlin.io._readers.scan import scan as scan
from fastlin.io._store.files import load as load
from fastlin.io._store.files import save as save

__version__: str
_HOMES: dict[str, str]
