"""Predict which ligand to try first on a new substrate, from a table of synthetic yields."""

import numpy as np
import pandas as pd

from labelrank import AutoRanker, ConsensusRanker, io, model_selection

# Simulate 30 scaffolds with 4 substrates each. The best ligand size depends on the substrate.
rng = np.random.default_rng(0)
table = pd.DataFrame({"scaffold": np.repeat([f"scaffold {i}" for i in range(30)], 4)})
table["halide"] = rng.choice(["Cl", "Br", "I"], len(table))
table["bulk"] = rng.random(30).repeat(4).round(2)
for ligand_size, ligand in enumerate(["PPh3", "dppf", "SPhos", "XPhos", "tBuXPhos"]):
    size_penalty = 70 * abs(ligand_size / 4 - table["bulk"])
    chloride_penalty = 6 * (4 - ligand_size) * (table["halide"] == "Cl")
    mean_yield = 80 - size_penalty - chloride_penalty
    table[f"yield_{ligand}"] = rng.normal(mean_yield, 6).clip(0, 100).round()
table.to_csv("yields.csv", index=False)

# Substrates with the same scaffold are similar, so cross-validation holds them out together.
data = io.read_dataset("yields.csv", scores="yield_*", groups="scaffold")
for model in (AutoRanker(random_state=0), ConsensusRanker()):
    folds = model_selection.evaluate(
        model, data.X, data.Y, n_folds=5, groups=data.groups, scores=data.scores
    )
    # Regret is the best yield minus the yield of the ligand that is predicted first.
    print(f"Mean regret of {type(model).__name__}: {folds['regret'].mean():.1f} percentage points")

io.save(AutoRanker(random_state=0).fit(data.X, data.Y, groups=data.groups), "ligands.lrk")
new_substrate = pd.DataFrame({"halide": ["Cl"], "bulk": [0.7]})
ligands = io.load("ligands.lrk").predict_orderings(new_substrate)[0]
print("Try first:", ", then ".join(ligands[:3]))
