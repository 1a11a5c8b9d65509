"""Radiomics: the features of an outlined lesion, under PyRadiomics' names and with its values."""
