"""The image of a body under a linear map of any rank."""
