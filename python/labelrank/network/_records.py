"""Dataclasses that describe networks and training jobs to the native extension.

The extension and the model serializer read the fields by name, so a rename must include both.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelrank.activations import Staircase
from labelrank.utils._typing import IntArray


@dataclass(frozen=True)
class Architecture:
    """The dimensions and activation of a network with one hidden layer.

    Attributes
    ----------
    n_inputs : int
        Number of dense inputs, including a constant 1 whose weights are the hidden biases.
    n_ramps : int
        Number of quantile inputs, which follow the dense inputs in an encoded row. Each hidden unit
        learns a piecewise linear function of each one, as a weighted sum of `n_bins` ramps. A ramp
        rises linearly from 0 to 1 across one bin.
    n_bins : int
        Number of linear segments per quantile input. With 0, the quantile inputs are ignored.
    n_hidden : int
        Number of hidden units.
    n_labels : int
        Number of outputs: one score per label.
    staircase : Staircase or None
        Activation of the hidden units, as a sum of shifted sigmoids. None means ReLU.
    """

    n_inputs: int
    n_ramps: int
    n_bins: int
    n_hidden: int
    n_labels: int
    staircase: Staircase | None


@dataclass(frozen=True)
class Initialization:
    """Bounds of the initial weights, which are uniform in [-range, range).

    Ramp weights and output biases start at 0.

    Attributes
    ----------
    input_range : float
        Bound of the input-to-hidden weights.
    output_range : float
        Bound of the hidden-to-output weights.
    bias_range : float
        Bound of the hidden biases.
    """

    input_range: float
    output_range: float
    bias_range: float


@dataclass(frozen=True)
class Settings:
    """The training hyperparameters of one network.

    Attributes
    ----------
    loss : {"pairwise", "spearman", "staircase", "first_choice"}
        Logistic loss on label pairs; 1 - Spearman rho of soft ranks of the scores; 1 - Spearman rho
        of a staircase of the scores; or softmax cross-entropy of the label at position 1.
    discount : float
        Weight in [0, 1] of the pairwise loss's bounded term, which limits the influence of
        outliers. The logistic term has weight `1 - discount`.
    output_staircase : Staircase
        Maps a negated score to a position, for `loss="staircase"`.
    straight_through_hidden : bool
        Whether backpropagation uses the mean derivative of the hidden staircase, not the exact one.
    straight_through_output : bool
        Whether backpropagation uses the mean derivative of `output_staircase`.
    adaptive : bool
        AdamW if True, and SGD without momentum if False.
    anneal : bool
        If True, the learning rate has a linear warm-up and decay, and the discount rises from 0
        during the first half of training. If False, both are constant.
    bias : bool
        Whether the biases are updated. If False, they keep their initial values.
    learning_rate : float
        The peak learning rate.
    ramp_rate : float
        Multiplier of `learning_rate` for the weights of the quantile inputs (ramps).
    weight_decay : float
        Decoupled weight decay, which is not applied to biases.
    dropout : float
        Dropout probability of a hidden unit.
    weight_dropout : float
        Dropout probability of a weight (DropConnect).
    batch_size : int
        Maximum number of rows per optimizer step.
    n_epochs : int
        Total number of epochs, including those that a resumed job has already completed.
    stop_at_rho : float
        Training stops after the first epoch whose mean training Spearman rho reaches this value. A
        value above 1 disables the check.
    """

    loss: str
    discount: float
    output_staircase: Staircase
    straight_through_hidden: bool
    straight_through_output: bool
    adaptive: bool
    anneal: bool
    bias: bool
    learning_rate: float
    ramp_rate: float
    weight_decay: float
    dropout: float
    weight_dropout: float
    batch_size: int
    n_epochs: int
    stop_at_rho: float


@dataclass(frozen=True)
class NetworkTemplate:
    """Everything except the seed that is needed to initialize and train a network.

    Attributes
    ----------
    architecture : Architecture
        Dimensions and activation.
    settings : Settings
        Training hyperparameters.
    initialization : Initialization
        Bounds of the initial weights.
    """

    architecture: Architecture
    settings: Settings
    initialization: Initialization


@dataclass
class Network:
    """A network's weights and optimizer state. Training updates the arrays in place.

    Attributes
    ----------
    architecture : Architecture
        Dimensions and activation.
    settings : Settings
        Training hyperparameters.
    seed : int
        Seeds the row order, the dropout masks and, with more than 32 labels, the random groups of
        labels within which the loss is computed.
    weights : ndarray of shape (n_weights,)
        One zero-padded block (panel) of weights per 32 hidden units, then the output biases.
    moments : ndarray of shape (2 * n_weights,) or None
        AdamW's first moments, then its second moments, which are needed only to resume training.
        If None, they start at 0 and are discarded after training.
    n_steps : int
        Number of completed optimizer steps.
    score_factor : float
        Multiplier of this network's scores. An ensemble predicts the sum of the scaled scores.
    """

    architecture: Architecture
    settings: Settings
    seed: int
    weights: NDArray[np.float32]
    moments: NDArray[np.float32] | None = None
    n_steps: int = 0
    score_factor: float = 1.0


@dataclass(frozen=True)
class TrainingData:
    """Encoded rows, which several jobs can share.

    Attributes
    ----------
    inputs : ndarray of shape (n_samples, n_inputs + n_ramps)
        The dense inputs of each row, followed by its quantile inputs.
    targets : ndarray of shape (n_samples, n_labels)
        Each known label's expected position in a complete ranking. NaN for an unknown label.
    weights : ndarray of shape (n_samples,)
        Row weights, with a mean of about 1.
    """

    inputs: NDArray[np.float32]
    targets: NDArray[np.float32]
    weights: NDArray[np.float32]


@dataclass(frozen=True)
class Job:
    """A request to train one network on a subset of rows.

    Attributes
    ----------
    network : Network
        The network, which is trained in place.
    data : TrainingData
        The encoded rows.
    rows : ndarray of shape (n_training_rows,)
        Indices into `data` of the training rows. Must not be empty.
    validation_rows : ndarray of shape (n_validation_rows,)
        Indices into `data` of the rows that are evaluated after each epoch. May be empty.
    first_epoch : int
        Number of epochs that are already complete, to resume an earlier job.
    is_speculative : bool
        If True, the job runs only on threads that the other jobs leave idle, and stops when those
        jobs finish. It keeps the state of its last complete epoch, and requires `network.moments`.
        The CUDA back end skips it.
    """

    network: Network
    data: TrainingData
    rows: IntArray
    validation_rows: IntArray
    first_epoch: int = 0
    is_speculative: bool = False
