"""Shape priors: localized level-set priors and active appearance models, behind one protocol."""
