"""Learn from a synthetic survey in which each respondent names two favorite drinks."""

import numpy as np
import pandas as pd

from labelrank import AutoRanker, ConformalRanker, io

# Simulate 600 respondents. Preferences depend on age, and night workers prefer coffee.
rng = np.random.default_rng(0)
drinks = np.array(["cocoa", "coffee", "cola", "juice", "tea", "water"])
survey = pd.DataFrame(
    {"age": rng.integers(16, 80, 600), "shift": rng.choice(["day", "night"], 600)}
)
age_coefficients = [-0.5, 0.5, -2, -1, 2, 0]
utilities = np.outer((survey["age"] - 45) / 12, age_coefficients)
utilities += rng.gumbel(size=utilities.shape)
utilities[:, 1] += 2.5 * (survey["shift"] == "night")
survey[["first choice", "second choice"]] = drinks[np.argsort(-utilities)[:, :2]]
survey.to_csv("survey.csv", index=False)

# With `orderings`, the four drinks that a respondent omits are tied in last position.
X, Y = io.read_table("survey.csv", orderings="* choice")
new_respondent = pd.DataFrame({"age": [62], "shift": ["night"]})

model = AutoRanker(allow_ties=True, random_state=0).fit(X, Y)
print(model.summary_.round(2))
print("Ranking:", model.predict_orderings(new_respondent)[0])
probabilities = pd.DataFrame(
    model.predict_pairwise(new_respondent)[0], index=model.labels_, columns=model.labels_
)
print(f"Probability of preferring coffee to tea: {probabilities.loc['coffee', 'tea']:.0%}")

conformal = ConformalRanker(AutoRanker(), coverage=0.9, random_state=0).fit(X, Y)
print("Shortlist with 90% coverage:", conformal.predict_set(new_respondent)[0])
