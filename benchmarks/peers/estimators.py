"""The peers. Each takes covariates, doses, outcomes and the doses to report, and returns its curve there.

This file runs in the peers' environment, where doselab is not installed.
"""

import numpy as np
import pandas as pd
from causal_curve import GPS_Regressor
from econml.dml import LinearDML
from lightgbm import LGBMClassifier, LGBMRegressor
from npDoseResponse.npDoseResponseDR import DRCurve
from skcausal.causal_estimators import DirectRegressor, DoublyRobustPseudoOutcome
from skcausal.density.permutation_weighting import PermutationWeighting
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

TREES = {
    "n_estimators": 200,
    "num_leaves": 15,
    "learning_rate": 0.05,
    "random_state": 0,
    "n_jobs": 0,  # as many threads as OMP_NUM_THREADS allows
    "verbose": -1,
}


def causal_curve(x, t, y, doses):
    model = GPS_Regressor(lower_grid_constraint=0.001, random_seed=0)
    model.fit(T=pd.Series(t), X=_frame(x), y=pd.Series(y))
    # Its point_estimate method plugs in the mean GPS, which is not the dose-response curve.
    curve = model.calculate_CDRC()
    return np.interp(doses, curve["Treatment"], curve["Causal_Dose_Response"])


def skcausal_direct(x, t, y, doses):
    return _skcausal_curve(DirectRegressor(outcome_regressor=LGBMRegressor(**TREES)), x, t, y, doses)


def skcausal_dr(x, t, y, doses, estimator=DoublyRobustPseudoOutcome):
    model = estimator(
        density_estimator=PermutationWeighting(LGBMClassifier(**TREES)),
        outcome_regressor=LGBMRegressor(**TREES),
        pseudo_outcome_regressor=make_pipeline(
            SplineTransformer(include_bias=False), RidgeCV(np.logspace(-4, 3, 15))
        ),
        cross_fit=False,  # still five folds, but no halving within them, which costs it accuracy
    )
    return _skcausal_curve(model, x, t, y, doses)


def npdoseresponse_dr(x, t, y, doses):
    curve, _ = DRCurve(
        Y=y,
        X=np.column_stack([t, x]),
        t_eval=doses,
        est="DR",
        mu=LGBMRegressor(**TREES),
        condTS_type="kde",
        condTS_mod=LGBMRegressor(**TREES),
        L=5,
        print_bw=False,
    )
    return curve


def econml_spline(x, t, y, doses):
    model = LinearDML(
        model_y=LGBMRegressor(**TREES),
        model_t=MultiOutputRegressor(LGBMRegressor(**TREES)),
        treatment_featurizer=SplineTransformer(include_bias=False),
        random_state=0,
    ).fit(y, t[:, None], W=x)
    # DML gives differences only. Moving each row from its own dose gives the level.
    return np.array(
        [y.mean() + model.effect(T0=t[:, None], T1=np.full((len(t), 1), dose)).mean() for dose in doses]
    )


def _frame(x):
    return pd.DataFrame(x).add_prefix("x")


def _skcausal_curve(model, x, t, y, doses):
    model.fit(_frame(x), pd.DataFrame({"t": t}), pd.DataFrame({"y": y}))
    return np.ravel(model.predict(pd.DataFrame({"t": doses})))
