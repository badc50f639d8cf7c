"""scikit-learn, LightGBM, XGBoost and CatBoost models as programs that route rows as their source does."""
