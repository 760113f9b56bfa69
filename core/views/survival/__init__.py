"""The Time to event tab: Kaplan–Meier curves by score band, and vintage curves by cohort."""
