fn main() -> std::process::ExitCode {
    medusa::internal::run_command(std::env::args_os()).into()
}
