# What type checkers see of the names that __init__.py loads on first use.
from fastlin._data.streams.parts import OrderedParts as OrderedParts
from fastlin._data.streams.parts import Part as Part
from fastlin._data.streams.parts import Parts as Parts
from fastlin.backend._include import get_include as get_include
from fastlin.backend._kernels import best_fbeta as best_fbeta
from fastlin.backend._kernels import class_sums as class_sums
from fastlin.backend._kernels import confusion_counts as confusion_counts
from fastlin.backend._kernels import linear_scores as linear_scores
from fastlin.backend._kernels import perceptron_sweep as perceptron_sweep
from fastlin.backend._kernels import sigmoid as sigmoid
from fastlin.backend._kernels import threshold_sweep as threshold_sweep
from fastlin.backend._objective import LossGradient as LossGradient
from fastlin.backend._objective import Objective as Objective
from fastlin.backend._statistics import ClassCounts as ClassCounts
from fastlin.backend._statistics import ClassMoments as ClassMoments
