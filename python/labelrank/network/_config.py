"""Network hyperparameters: the default and searched configurations, and their "auto" values."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from labelrank import _core
from labelrank.activations import Staircase
from labelrank.network._records import (
    Architecture,
    Initialization,
    Network,
    NetworkTemplate,
    Settings,
)
from labelrank.preprocessing._encoding import Encoding

_MAX_NETWORK_WEIGHTS = 50_000_000
_MAX_ENSEMBLE_WEIGHTS = 1_000_000_000
# Weights are stored in panels of this many hidden units, so a smaller layer is padded to one panel.
_PANEL_WIDTH = 32

# The optimizer updates the weights of all bins after each batch. To bound that cost, the bins per
# feature decrease as the features increase, and are disabled above _MAX_BINNED_FEATURES.
_TOTAL_BINS_PER_BATCH_ROW = 4
_MIN_BINS = 4
_MAX_BINNED_FEATURES = 256


@dataclass(frozen=True)
class NetworkConfig:
    """The hyperparameters of one network, independent of its input size and seed.

    The fields up to `stop_at_rho` are the `PNNRanker` parameters of the same names, with "auto" and
    "labels" resolved. All field names are public, as the columns of `PNNRanker.search_results_`.

    The methods take the dimensions of the data: `n_inputs` dense inputs including the constant 1,
    `n_ramps` features that are split into `n_bins` quantile bins (ramps), and `n_labels` outputs.
    """

    n_hidden: int = 64
    n_bins: int = 0
    activation: str = "pss"
    n_steps: int = 2
    sharpness: float = 3.0
    loss: str = "pairwise"
    optimizer: str = "adamw"
    learning_rate: float = 0.03
    batch_size: int = 64
    max_epochs: int = 1
    weight_decay: float = 0.1
    dropout: float = 0.0
    weight_dropout: float = 0.0
    boundary: float | None = None
    bias: bool = True
    init_range: float | None = None  # None scales the range by each layer's fan-in.
    straight_through: bool = False
    stop_at_rho: float | None = None

    # Weight in [0, 1] of the pairwise loss's bounded term, which limits the influence of outliers.
    discount: float = 0.95
    # The learning rate of the ramp weights is learning_rate * ramp_gain / sqrt(n_bins).
    ramp_gain: float = 1.0
    # Scale of the initial input weights. With a small value, the hidden units start nearly linear.
    input_gain: float = 2.0
    # Number of steps in the output staircase of loss="staircase". None means n_labels.
    n_places: int | None = None

    def count_weights(self, n_inputs: int, n_ramps: int, n_labels: int) -> int:
        """Return the approximate length of one network's weight array."""
        return max(self.n_hidden, _PANEL_WIDTH) * (n_inputs + n_ramps * self.n_bins + n_labels)

    def check_size(self, n_inputs: int, n_ramps: int, n_labels: int, n_networks: int = 1) -> None:
        """Raise ValueError if one network, or an ensemble of `n_networks`, has too many weights."""
        weight_count = self.count_weights(n_inputs, n_ramps, n_labels)
        if weight_count > _MAX_NETWORK_WEIGHTS:
            raise ValueError(
                f"A network with n_hidden={self.n_hidden:,} would have {weight_count:,} weights, "
                f"but the limit is {_MAX_NETWORK_WEIGHTS:,}. Lower n_hidden, or reduce the number "
                "of inputs: features and n_bins for a table, or kernels and pools for images."
            )
        if n_networks * weight_count > _MAX_ENSEMBLE_WEIGHTS:
            raise ValueError(
                f"An ensemble with n_networks={n_networks:,} would have "
                f"{n_networks * weight_count:,} weights, but the limit is "
                f"{_MAX_ENSEMBLE_WEIGHTS:,}. Lower n_networks or n_hidden."
            )

    def build_network(self, n_inputs: int, n_ramps: int, n_labels: int, seed: int) -> Network:
        """Return an untrained network whose random initial weights are determined by `seed`."""
        template = self.make_template(n_inputs, n_ramps, n_labels)
        weights = _core.initialize(template.architecture, template.initialization, seed)
        return Network(template.architecture, template.settings, seed, weights)

    def make_template(self, n_inputs: int, n_ramps: int, n_labels: int) -> NetworkTemplate:
        """Return the records that define a network, without allocating its weights."""
        architecture = Architecture(
            n_inputs=n_inputs,
            n_ramps=n_ramps,
            n_bins=self.n_bins,
            n_hidden=self.n_hidden,
            n_labels=n_labels,
            staircase=self._make_hidden_activation(),
        )
        self.check_size(n_inputs, n_ramps, n_labels)
        return NetworkTemplate(
            architecture, self._make_settings(n_labels), self._make_initialization(n_inputs)
        )

    def _make_staircase(self, n_steps: int) -> Staircase:
        """Return a staircase, which is a sum of `n_steps` shifted sigmoids.

        Its steps start at 0 if activation="pss", and are otherwise symmetric about 0.
        """
        symmetric = Staircase.symmetric(n_steps, self.boundary or 1.0, self.sharpness)
        if self.activation != "pss":
            return symmetric
        return Staircase.positive(n_steps, symmetric.width if self.boundary else 1, self.sharpness)

    def _make_hidden_activation(self) -> Staircase | None:
        """Return the activation as a staircase, or None for ReLU. Sigmoid and tanh have 1 step."""
        standard_activations = {
            "sigmoid": Staircase(),
            "tanh": Staircase(steepness=2, height=2, base=-1),
            "relu": None,
        }
        if self.activation in standard_activations:
            return standard_activations[self.activation]
        return self._make_staircase(self.n_steps)

    def _make_initialization(self, n_inputs: int) -> Initialization:
        if self.init_range is not None:
            return Initialization(self.init_range, self.init_range, self.init_range * self.bias)
        fan_in = max(n_inputs - 1, 1)  # Excludes the constant input.
        return Initialization(self.input_gain / fan_in**0.5, self.n_hidden**-0.5, float(self.bias))

    def _make_settings(self, n_labels: int) -> Settings:
        return Settings(
            loss=self.loss,
            discount=self.discount,
            output_staircase=self._make_staircase(self.n_places or n_labels),
            straight_through_hidden=self.straight_through and self.activation in ("pss", "ss"),
            straight_through_output=self.straight_through,
            adaptive=self.optimizer == "adamw",
            anneal=self.optimizer == "adamw",
            bias=self.bias,
            learning_rate=self.learning_rate,
            ramp_rate=self.ramp_gain / math.sqrt(max(self.n_bins, 1)),
            weight_decay=self.weight_decay,
            dropout=self.dropout,
            weight_dropout=self.weight_dropout,
            batch_size=self.batch_size,
            n_epochs=self.max_epochs,
            stop_at_rho=math.inf if self.stop_at_rho is None else self.stop_at_rho,
        )


# The configuration of a network that is trained without a search.
DEFAULT_CONFIG = NetworkConfig()

# The configurations that `PNNRanker.fit` searches. Each comment names the kind of target function
# that the configurations below it fit best.
CANDIDATE_CONFIGS = (
    # Smooth, with many feature interactions.
    NetworkConfig(n_hidden=128, n_bins=8, ramp_gain=0.4, weight_decay=0.03, dropout=0.1),
    # Axis-aligned thresholds, as in a decision tree, with low, medium and high label noise.
    NetworkConfig(n_bins=64, ramp_gain=2, weight_decay=0.02, dropout=0.1),
    NetworkConfig(n_bins=32, ramp_gain=3, weight_decay=0.5, dropout=0.25),
    NetworkConfig(n_bins=16, ramp_gain=2, weight_decay=2, dropout=0.3),
    # Oblique decision boundaries.
    NetworkConfig(weight_decay=0.03, input_gain=3),
    # Nearly linear.
    NetworkConfig(sharpness=1, learning_rate=0.01, weight_decay=0.3, input_gain=0.3),
    # Nearly constant.
    NetworkConfig(weight_decay=3, discount=0),
)


def resolve_config(
    config: NetworkConfig,
    params: dict[str, Any],
    encoding: Encoding,
    n_rows: int,
    n_labels: int,
) -> NetworkConfig:
    """Scale `config` to the size of the data, then apply each of `params` that is not "auto"."""
    batch_size = 64 if n_rows < 400 else 128 if n_rows < 2000 else 256
    n_ramps, max_bins = len(encoding.ramp_columns), 0
    if 0 < n_ramps <= _MAX_BINNED_FEATURES:
        max_bins = max(_TOTAL_BINS_PER_BATCH_ROW * batch_size // n_ramps, _MIN_BINS)
    min_hidden_units = min(_PANEL_WIDTH * math.ceil(n_labels / _PANEL_WIDTH), 256)
    scaled_config = replace(
        config,
        n_hidden=max(config.n_hidden, min_hidden_units),
        n_bins=min(config.n_bins, max_bins),
        batch_size=batch_size,
        # The training cost, n_rows * max_epochs, grows approximately as sqrt(n_rows).
        max_epochs=max(round(7000 / math.sqrt(n_rows + 600)), 4),
    )
    overrides = {
        field.name: params[field.name]
        for field in fields(NetworkConfig)
        if params.get(field.name, "auto") != "auto"
    }
    return replace(scaled_config, **overrides)
