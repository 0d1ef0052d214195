fn main() -> std::process::ExitCode {
    medusa::cli::run()
}
