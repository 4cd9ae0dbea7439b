"""The patch series and the checkout that it is applied to. Standard library only: it runs before any install."""
