"""A synthetic portfolio of saved analyses and monthly files."""

from tests.loans import write_loans


def create_portfolio(cli, root, names, months, row_count=1000):
    """Save an analysis for each of `names`, write its file for each of `months`, and return both directories."""
    analysis_directory, data_directory = root / "analyses", root / "data"
    analysis_directory.mkdir()
    data_directory.mkdir()
    for name in names:
        original_path = root / f"{name}_2025-12.csv"
        write_loans(original_path, "2025-12", row_count=row_count)
        cli.run_text(original_path, "--metrics", "ks", "--save-analysis", analysis_directory / f"{name}.scorelens")
        for month in months:
            write_loans(data_directory / f"{name}_{month}.csv", month, row_count=row_count)
    return analysis_directory, data_directory


def plant_stuck_input(path, month, row_count=1000):
    write_loans(path, month, row_count=row_count).assign(utilisation=0).to_csv(path, index=False)
